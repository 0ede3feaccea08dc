"""Values as text: for a terminal, a pull request, a page or another program."""
