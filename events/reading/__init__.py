"""What importers share: reading files, and turning calls and results into events."""
