import pytest

from ctxfold.schemas.paths import relative_to, resolve


@pytest.mark.parametrize(
    ("path", "cwd", "expected"),
    [
        ("src/../a.py", "/srv/shop", "/srv/shop/a.py"),
        ("/etc//hosts", "/srv/shop", "/etc/hosts"),
        ("a.py", None, "a.py"),
        ("~/notes.md", "/srv/shop", "~/notes.md"),
        ("odd\\name.py", "/srv/shop", "/srv/shop/odd\\name.py"),
        ("src\\a.py", "c:\\dev\\shop", "C:/dev/shop/src/a.py"),
        ("c:/dev/shop/a.py", None, "C:/dev/shop/a.py"),
        ("/c/dev/shop/a.py", "C:\\dev", "C:/dev/shop/a.py"),
        ("/c/dev/shop/a.py", "/srv", "/c/dev/shop/a.py"),
        ("\\\\?\\C:\\dev\\..\\..\\a.py", None, "C:/a.py"),
        ("a.py", "\\\\host\\share", "//host/share/a.py"),
    ],
)
def test_paths_follow_the_rules_of_the_system_that_recorded_them(path, cwd, expected):
    assert resolve(path, cwd) == expected


@pytest.mark.parametrize(
    ("path", "root", "expected"),
    [
        ("/srv/shop/a.py", "/srv/shop", "a.py"),
        ("/srv/shop", "/srv/shop", "."),
        ("/srv/shopping/a.py", "/srv/shop", "/srv/shopping/a.py"),
        ("/srv/Shop/a.py", "/srv/shop", "/srv/Shop/a.py"),
        ("C:/Dev/Shop/a.py", "C:/dev/shop", "a.py"),
        ("/etc/hosts", "/", "/etc/hosts"),
    ],
)
def test_a_path_is_relative_only_inside_the_root(path, root, expected):
    assert relative_to(path, root) == expected
