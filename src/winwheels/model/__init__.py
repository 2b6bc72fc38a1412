"""What is asked for and what will be done, as frozen data. Nothing here runs a program."""
