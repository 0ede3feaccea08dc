"""The QSA metadata builder: request, position, visible blocks and slot of each token, and the work list."""
