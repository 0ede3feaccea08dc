"""Patch files, as people save them."""

from backport.read.patchfile.images import with_images
from backport.read.patchfile.reader import read_described, read_patch

__all__ = ["read_described", "read_patch", "with_images"]
