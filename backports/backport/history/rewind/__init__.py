"""Rewinds a fix that stopped to the time at which the fork left, as far as upstream's commits show how.

Start at `run.rewound_plan`. Nothing here merges: each module rewrites upstream's side of the change, and the ordinary
merge and the static checks then judge it.
"""
