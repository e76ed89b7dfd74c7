"""The papers' training recipes. Import the module that you need."""
