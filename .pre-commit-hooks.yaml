- id: backport-audit
  name: backport audit
  description: Check that each carried fix is still in the code, and that its record is intact.
  entry: backport audit
  language: python
  pass_filenames: false
  always_run: true
