"""The commands, and the task graph that they form.

Every command is declared at each start, so each imports the modules that do its work only when it
runs. Importing all of them would double the time that every command takes to start.
"""
