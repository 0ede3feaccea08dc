series:
  - patches/clamp-window.patch
  - patches/page-size.patch
