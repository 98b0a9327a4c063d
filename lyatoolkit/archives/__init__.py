"""Downloads from the public archives. Nothing here runs unless it is called."""
