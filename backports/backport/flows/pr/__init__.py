"""From fixes to a pull request. `prepare` tests and only reads the forge. `publish` writes there and tests nothing."""
