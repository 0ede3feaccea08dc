"""Patch files, as people save them."""

from backport.patch.patchfile.images import with_images
from backport.patch.patchfile.reader import Described, read_described, read_patch, read_with_stubs

__all__ = ["Described", "read_described", "read_patch", "read_with_stubs", "with_images"]
