"""Where two servers differ. What is allowed is for the checker to say."""
