"""Tables as they are displayed: a few labelled columns of text. Saved tables are not rounded."""
