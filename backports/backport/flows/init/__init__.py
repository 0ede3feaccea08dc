"""Sets a fork up: backport.yaml, and a scheduled workflow from the templates in this folder."""
