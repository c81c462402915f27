"""The package as a whole: what it needs, what it exports, and its documentation."""

import ctypes
import doctest
import importlib.metadata
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
from support import python_blocks

import tokenmask


def test_it_works_with_no_other_package():
    assert importlib.metadata.requires("tokenmask") is None
    program = f"""
import sys
sys.path.insert(0, {str(Path(tokenmask.__file__).parents[1])!r})
import tokenmask as t
bitmask = t.allocate_token_bitmask(2, 257)
t.fill_next_token_bitmask(t.Matcher(t.Vocabulary.bytes(), t.Grammar.regex("a")), bitmask, 1)
print(bitmask[1, 3])
"""
    # `-S` leaves out the installed packages.
    output = subprocess.check_output([sys.executable, "-I", "-S", "-c", program], text=True)
    assert int(output) == 1 << ord("a") % 32


def test_it_has_types_and_its_version():
    folder = Path(tokenmask.__file__).parent
    assert (folder / "py.typed").exists() and (folder / "_native.pyi").exists()
    assert tokenmask.__version__ == importlib.metadata.version("tokenmask")


@pytest.mark.skipif(sys.platform != "linux", reason="the linker's option is for Linux")
def test_llguidance_s_c_functions_are_hidden():
    library = ctypes.CDLL(tokenmask._native.__file__)
    assert hasattr(library, "PyInit__native") and not hasattr(library, "llg_new_matcher")


@pytest.mark.parametrize("module", [tokenmask, tokenmask.testing])
def test_all_is_documented_and_the_examples_run(module):
    for name in module.__all__:
        item = getattr(module, name)
        members = vars(item).values() if inspect.isclass(item) else []
        methods = [one for one in members if inspect.isroutine(one) and one.__name__[0] != "_"]
        assert [one for one in [item, *methods] if not one.__doc__] == []
    failed, attempted = doctest.testmod(module)
    assert failed == 0 < attempted


@pytest.mark.parametrize("page", ["docs/python.md", "docs/pydantic.md", "python/README.md"])
def test_the_manual_s_code_runs(page):
    names = {"__name__": __name__}
    for block in python_blocks(page):
        exec(block, names)
