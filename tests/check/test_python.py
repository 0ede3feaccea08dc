"""Edge cases of the Python checks. A row adds lines to a module, and names the problem that they bring, if any."""

import pytest

from backport.check.result import check_result
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change
from backport.model.tree import File
from support.git import encode, memory_tree
from support.merges import edited, text

LIBRARY = text("""
    import enum
    import functools

    import torch
    import triton

    from elsewhere import Foreign, wrapped

    LIMIT = 4


    def scale(value, /, factor=2, *, exact=False):
        return value


    def anything(*args, **options):
        return args


    def split(value):
        return value, 0


    @wrapped
    def disguised(value):
        return value


    @functools.cache
    def cached(value):
        return value


    @triton.jit
    def kernel(out_ptr, BLOCK):
        pass


    @triton.autotune(configs=[], key=[])
    @triton.jit
    def tuned(out_ptr, BLOCK):
        pass


    class Mode(enum.Enum):
        FAST = 1


    class Pool:
        page_size = 16

        def __init__(self, size):
            self.free_pages, self.used_pages = size, 0
            with open("log") as self.log_file:
                pass

        def take(self, count):
            return count

        @staticmethod
        def pages_for(tokens):
            return tokens

        @classmethod
        def empty(cls) -> "Pool":
            return cls(0)

        @property
        def twin(self) -> "Pool | None":
            return self


    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("row_scales", None)


    class Open(Foreign):
        pass


    class Proxy:
        def __getattr__(self, name):
            return name


    class Slotted:
        __slots__ = ("first_row",)
""")
USER = "from pkg import library\nfrom pkg.library import *\nfrom pkg.library import Pool\n"
FORK = {"pkg/__init__.py": "", "pkg/library.py": LIBRARY, "pkg/user.py": USER, "pkg/plain.py": "import os\n"}
FORK |= {"pkg/_fast.pyx": "", "pkg/space/deep.py": "DEPTH = 1\n"}


def problems(files, fork=FORK, upstream=None):
    after = {path: None if data is None else File(encode(data)) for path, data in files.items()}
    changes = [Change((), tree=memory_tree(upstream))] if upstream else []
    return check_result(memory_tree(fork), after, NO_ADAPTER, changes)


def kinds_after_adding(lines, path="pkg/user.py", **options):
    return [problem.kind for problem in problems({path: f"{FORK[path]}{lines}\n"}, **options)]


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ("library.scale(1, 2, exact=True)", None),
        ("library.scale(value=1)", "bad-call"),
        ("library.scale(1, 2, True)", "bad-call"),
        ("library.scale(1, 2, factor=3)", "bad-call"),
        ("library.scale()", "bad-call"),
        ("library.scale(*[1], **{})", None),
        ("library.anything(1, 2, args=3)", None),
        ("library.disguised(1, 2, more=3)", None),
        ("library.cached(1, 2)", "bad-call"),
        ("library.cached.cache_clear()", None),
        ("first, second = library.split(1)", None),
        ("first, second, third = library.split(1)", "bad-call"),
        ("[first, second, third] = library.split(1)", "bad-call"),
        ("library.kernel[(1,)](0, BLOCK=8, num_warps=4)", None),
        ("library.kernel[(1,)](0, WIDTH=8)", "bad-call"),
        ("library.kernel[(1,)](0)", "bad-call"),
        ("library.tuned[(1,)](0)", None),
        ("Pool(1).take(1)", None),
        ("Pool(1).take()", "bad-call"),
        ("Pool.take(Pool(1), 1)", None),
        ("Pool(1).pages_for(1)", None),
        ("Pool.pages_for(1, 2)", "bad-call"),
        ("Pool.empty().take(1, 2)", "bad-call"),
        ("Pool()", "bad-call"),
        ("library.Mode(1)", None),
        ("library.Open(1, any_option=2)", None),
        ("class Big(Pool):\n    def __init__(self):\n        super().__init__()", "bad-call"),
        ("class Big(Pool):\n    def __init__(self):\n        super().__init__(9)", None),
        ("try:\n    Pool()\nexcept TypeError:\n    pass", None),
        ("try:\n    pass\nexcept TypeError:\n    Pool()", "bad-call"),
        ("def run(Pool):\n    return Pool()", None),
        ("run = lambda Pool: Pool()", None),
        ("print(lambda Pool: Pool())", None),
        ("print([Pool() for Pool in (list, dict)])", None),
    ],
)
def test_calls(lines, kind):
    assert kinds_after_adding(lines) == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("lines", "is_missing"),
    [
        ("Pool(1).used_pages, Pool(1).log_file, Pool.page_size", False),
        ("Pool(1).spare_pages", True),
        ("Pool(1).twin.spare_pages", True),
        ("Pool(1).spare_pages += 1", True),
        ("Pool(1).spare_pages = 1", False),
        ("Pool(1).__weakref__, Pool.__name__", False),
        ("Pool.mro()", False),
        ("library.Mode.FAST.value", False),
        ("library.Mode.SLOW", True),
        ("library.Layer().row_scales, library.Layer().training", False),
        ("library.Layer().column_scales", True),
        ("library.Open().spare_pages", False),
        ("library.Proxy().spare_pages", False),
        ("library.Slotted().first_row", False),
        ("library.HIGHEST", True),
        ("library.__file__, library.__loader__", False),
        ("def run(pool: 'Pool'):\n    return pool.spare_pages", True),
        ("def run(pool: Pool | None):\n    return pool.spare_pages", True),
        ("def run(pool: Pool | int):\n    return pool.spare_pages", False),
        ("def run(pools: list[Pool]):\n    return pools.copy()", False),
        ("def run(pool: Pool):\n    return hasattr(pool, 'spare_pages') and pool.spare_pages", False),
        (
            "def run(pool: Pool):\n    try:\n        return pool.spare_pages\n    except AttributeError:\n        pass",
            False,
        ),
        ("async def run(pool: Pool):\n    return f'{pool.spare_pages}'", True),
    ],
)
def test_attributes(lines, is_missing):
    assert kinds_after_adding(lines) == ["missing-attribute"] * is_missing


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ("from . import library as again", None),
        ("from .absent import thing", "missing-module"),
        ("from pkg.library import LIMIT as MOST", None),
        ("from pkg.library import torch", None),
        ("from pkg.user import scale", None),
        ("from pkg.user import absent", "missing-name"),
        ("from pkg._fast import anything", None),
        ("from pkg.space import deep", None),
        ("from pkg.space import shallow", "missing-name"),
        ("import pkg.space.deep\npkg.space.deep.DEPTH", None),
        ("import pkg.library.LIMIT", "missing-module"),
        ("import numpy.anything", None),
        ("def run():\n    from pkg.library import absent", "missing-name"),
        ("try:\n    from pkg.library import absent\nexcept (ImportError, OSError):\n    absent = None", None),
        ("try:\n    from pkg.library import absent\nexcept ModuleNotFoundError:\n    absent = None", "missing-name"),
        ("import contextlib\nwith contextlib.suppress(ImportError):\n    import pkg.absent", None),
    ],
)
def test_imports(lines, kind):
    assert kinds_after_adding(lines, "pkg/plain.py") == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ("print(sys)", "undefined-name"),
        ("def run():\n    print(os)\n    os = 1", "undefined-name"),
        ("def run():\n    return later\nlater = 1", None),
        ("def start():\n    global pool\n    pool = 1\ndef run():\n    return pool", None),
        ("def run(size: 'Size'):\n    pass", "undefined-name"),
        ("__all__ = ['absent']", "undefined-name"),
        ("raise ExceptionGroup('many', [])", None),
        ("def first[T](items: list[T]) -> T:\n    return items[0]", None),
        ("type Pair[T] = tuple[T, T]", None),
        ("try:\n    pass\nexcept* OSError:\n    pass", None),
        ('print(f"{os.environ["HOME"]}")', None),
        ("def first[T](items):\n    return absent", "undefined-name"),
        ("break", "syntax-error"),
        ("print(end=1, end=2)", "syntax-error"),
        ("def run(size, size):\n    pass", "syntax-error"),
        ("def run():\n    await os", "syntax-error"),
        ("<<<<<<< fork", "syntax-error"),
        ("x = '\0'", "syntax-error"),
        ("print('\\d')", None),
        ("def run():\n    pass\ndef run():\n    pass", "duplicate-definition"),
        ("if os:\n    def run():\n        pass\nelse:\n    def run():\n        pass", None),
        ("import typing\n@typing.overload\ndef run(): ...\ndef run(): ...", None),
        ("class Pool:\n    @property\n    def size(self): ...\n    @size.setter\n    def size(self, size): ...", None),
        ("class Pool:\n    size: int\n    size: int", "duplicate-definition"),
        ("sizes = {'page': 1, 'page': 2}", "duplicate-definition"),
    ],
)
def test_names_and_syntax(lines, kind):
    assert kinds_after_adding(lines, "pkg/plain.py") == ([kind] if kind else [])


@pytest.mark.parametrize(
    ("use", "change", "is_broken"),
    [
        ("Pool(1).take(1)", ("take(self, count)", "take(self, count, owner)"), True),
        ("Pool(1).take(1)", ("take(self, count)", "take(self, count, owner=None)"), False),
        ("Pool(1).take(count=1)", ("count):\n        return count", "pages):\n        return pages"), True),
        ("Pool(1).take(1)", ("count):\n        return count", "pages):\n        return pages"), False),
        ("Pool(1).used_pages", ("self.used_pages", "self.taken_pages"), True),
        ("Pool(1)", ("(self, size)", "(self, size, device)"), True),
        ("class Big(Pool):\n    pass\nBig(1)", ("(self, size)", "(self, size, device)"), True),
        ("Pool.pages_for(1)", ("    @staticmethod\n", "    @classmethod\n"), True),
        ("library.Mode.FAST", ("FAST", "QUICK"), True),
        ("library.kernel[(1,)](0, 8)", ("def kernel(out_ptr,", "def kernel(out_ptr, stride,"), True),
        ("from pkg.library import LIMIT as MOST", ("LIMIT", "HIGHEST"), True),
        ("from pkg.library import split as halve\nhalve(1)", ("split(value)", "split(value, parts)"), True),
        ("print('library.LIMIT')  # library.LIMIT", ("LIMIT", "HIGHEST"), False),
    ],
)
def test_the_forks_own_uses_of_what_changes(use, change, is_broken):
    files = {"pkg/library.py": edited(LIBRARY, *change)}

    found = problems(files, FORK | {"pkg/user.py": f"{USER}{use}\n"})

    assert [(problem.kind, problem.path) for problem in found] == [("still-used", "pkg/user.py")] * is_broken
    assert problems(files, FORK | {"tests/test_user.py": f"{USER}{use}\n"}) == []


def test_a_module_may_become_a_package():
    assert problems({"pkg/library.py": None, "pkg/library/__init__.py": LIBRARY}) == []


@pytest.mark.parametrize(
    "saved",
    [
        lambda source: source.replace("\n", "\r\n").encode(),
        lambda source: source.encode("utf-8-sig"),
        lambda source: source.replace("# note", "# coding: latin-1, é").encode("latin-1"),
        lambda source: source.replace("# note", "# \f\u2028").encode(),
        lambda source: source.removesuffix("\n").encode(),
    ],
    ids=["CRLF", "byte-order mark", "Latin-1", "form feed", "no last line break"],
)
def test_a_file_is_checked_however_it_was_saved(saved):
    before = f"# note\n{USER}"

    [problem] = problems({"pkg/user.py": saved(f"{before}Pool()\n")}, FORK | {"pkg/user.py": saved(before)})

    assert (problem.kind, problem.line) == ("bad-call", 5)


def test_a_file_that_did_not_compile_before_is_not_judged():
    fork = FORK | {"pkg/plain.py": "print 'old'\n"}

    assert problems({"pkg/plain.py": "print 'old'\nprint 'new'\n"}, fork) == []


def test_upstreams_tree_tells_its_own_names_from_a_librarys():
    lines = "def run(request):\n    return request.draft_budget"
    upstream = FORK | {"pkg/request.py": "class Request:\n    draft_budget = 0\n"}

    assert kinds_after_adding(lines) == kinds_after_adding(lines, upstream=FORK) == []
    assert kinds_after_adding(lines, upstream=upstream) == ["missing-attribute"]
