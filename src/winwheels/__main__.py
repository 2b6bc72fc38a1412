from winwheels.cli.doit import main

main("python -m winwheels")
