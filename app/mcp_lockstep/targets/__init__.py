"""From what people type or configure to a target, with the words that name it again."""
