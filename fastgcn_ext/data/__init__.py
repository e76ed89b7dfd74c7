"""File readers, data sets and graph generators. Import the module that you need."""
