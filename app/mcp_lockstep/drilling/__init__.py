"""The drill: does a workflow survive several replicas, and their failures?"""
