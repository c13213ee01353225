"""Legal variants: servers that are unusual and right. No rule may call one of them an error."""
