"""`prove`: does each rule fire on its broken fixtures, and on nothing else?"""
