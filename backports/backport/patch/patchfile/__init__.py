"""Patch files, as people save them."""

from backport.patch.patchfile.images import with_images
from backport.patch.patchfile.reader import read_described, read_patch

__all__ = ["read_described", "read_patch", "with_images"]
