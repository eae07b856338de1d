"""Robot descriptions, device interfaces, drivers and emulated devices."""
