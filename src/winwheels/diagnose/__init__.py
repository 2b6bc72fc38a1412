"""`doctor` and `report`."""
