//! Python's imports.

use super::*;

#[test]
fn packages_are_resolved_in_a_src_layout() {
    let files = [
        ("src/shop/__init__.py", "from .cart import total\nfrom . import vanished\nVERSION = 1\n"),
        (
            "src/shop/cart.py",
            "import os.path, shop.tax.rates as r\nfrom shop import (\n    VERSION,\n    stock,\n    nope,\n)\n",
        ),
        (
            "src/shop/stock.py",
            "def f():\n    from .tax.gone import x\n    import shop.lost\n    from .cart import anything\n",
        ),
        ("src/shop/tax/__init__.py", ""),
        ("src/shop/tax/rates.py", "from .. import total; from ..missing import a\nimport requests.adapters\n"),
        ("src/shop/orphan.py", "import shop.orphan\n'''\nimport shop.in_a_string\n'''\n"),
        ("src/shop/tested.py", ""),
        ("tests/test_shop.py", "from shop.tested import *\n"),
    ];
    let expected_dangling = [
        "src/shop/__init__.py:2 .vanished",
        "src/shop/cart.py:2 shop.nope",
        "src/shop/stock.py:2 .tax.gone",
        "src/shop/stock.py:3 shop.lost",
        "src/shop/tax/rates.py:1 ..missing",
    ];
    assert_eq!(find_dangling_imports(&files), expected_dangling);
    assert_eq!(find_unused_files(&files), ["src/shop/orphan.py"]);
}

#[test]
fn a_directory_without_an_init_file_is_a_package_if_an_import_resolves_into_it() {
    let main_source = "import helper\nfrom utils.text import a\nfrom utils.gone import b\nfrom alembic import op\nimport logging.config\n";
    let files = [
        ("main.py", main_source),
        ("helper.py", ""),
        ("utils/text.py", ""),
        ("utils/spare.py", ""),
        ("alembic/env.py", ""),
        ("logging/__init__.py", ""),
    ];
    assert_eq!(find_dangling_imports(&files), ["main.py:3 utils.gone"]);
    assert_eq!(find_unused_files(&files), ["utils/spare.py"]);
}

#[test]
fn optional_compiled_and_generated_modules_are_not_dangling() {
    let text = "try:\n    from . import fast\nexcept ImportError:\n    pass\n\
                from . import _c, _core, _ffi, built, local, api_pb2\nfrom .lazy import x\nfrom .compat.moves import y\nfrom . import real\n";
    let files = [
        ("pkg/__init__.py", ""),
        ("pkg/main.py", text),
        ("pkg/_c.cpython-312-x86_64-linux-gnu.so", ""),
        ("pkg/lazy/__init__.py", "def __getattr__(name): ...\n"),
        ("pkg/compat.py", ""),
        ("pkg/_ffi_build.py", ""),
        ("pyproject.toml", "module-name = \"pkg._core\"\n"),
        ("setup.py", "write(join(place, 'built.py'))\n"),
        (".gitignore", "local.py\n*.so\n"),
    ];
    assert_eq!(find_dangling_imports(&files), ["pkg/main.py:8 .real"]);
}

#[test]
fn entry_points_and_modules_loaded_by_name_are_used() {
    let files = [
        ("pyproject.toml", "[project.scripts]\nshop = \"shop.console:main\"\n"),
        ("docs/api.rst", ".. automodule:: shop.public\n"),
        ("Makefile", "all:\n\tpython chores.py\n"),
        ("chores.py", ""),
        ("conftest.py", ""),
        ("shop/__init__.py", "BACKEND = 'shop.backend.Store'\n"),
        ("shop/__main__.py", "import importlib\nimportlib.import_module(f'shop.plugins.{name}')\n"),
        ("shop/plugins/one.py", ""),
        ("shop/backend.py", ""),
        ("shop/console.py", ""),
        ("shop/public.py", ""),
        ("shop/tool.py", "if __name__ == '__main__':\n    pass\n"),
        ("shop/migrations/first.py", ""),
        ("shop/spare.py", ""),
    ];
    assert_eq!(find_unused_files(&files), ["shop/spare.py"]);
}

#[test]
fn a_package_named_bin_or_with_a_listed_data_directory_is_still_checked() {
    let listing_source = "import shop\nimport_module(name)\nPath(shop.__path__[0], 'templates').iterdir()\n";
    let files = [
        ("bin/tool.py", ""),
        ("shop/__init__.py", ""),
        ("shop/__main__.py", listing_source),
        ("shop/bin/__init__.py", "from . import run, stop\n"),
        ("shop/bin/run.py", ""),
        ("shop/bin/stop.py", ""),
        ("shop/bin/old.py", ""),
        ("shop/spare.py", ""),
    ];
    assert_eq!(find_unused_files(&files), ["shop/bin/old.py", "shop/spare.py"]);
}

/// Returns the unused modules of a package whose `main.py` contains `main_source`.
fn find_unused_modules(main_source: &str) -> Vec<String> {
    let files = ["__init__", "spare", "plugins/__init__", "plugins/one", "plugins/deep/two", "core/plugins/own"];
    let paths = files.map(|name| format!("shop/{name}.py"));
    let mut files: Vec<_> = paths.iter().map(|path| (path.as_str(), "")).collect();
    files.push(("shop/main.py", main_source));
    find_unused_files(&files).iter().map(|path| path.rsplit('/').next().unwrap().replace(".py", "")).collect()
}

#[test]
fn a_dynamic_import_marks_only_the_directory_it_can_resolve_to_as_used() {
    let cases: [(&str, &[&str]); 12] = [
        ("import_module(f'shop.plugins.o{name}')", &["own", "two", "spare"]),
        ("import_module('shop.' + '.'.join(words))", &["own", "two", "one"]),
        ("import_module('shop.plugins.' + name)", &["own", "two", "spare"]),
        ("def f(n):\n    m = 'shop.plugins.%s' % n\n    return __import__(m)", &["own", "two", "spare"]),
        ("def load(m):\n    import_module(m)\nload(f'shop.plugins.{n}')", &["own", "two", "spare"]),
        ("import_module('shop.plugins.' + '.'.join(words))", &["own", "spare"]),
        ("BASE = 'shop.plugins'\ndef f(n):\n    import_module(f'{BASE}.{n}')", &["two", "spare"]),
        ("import_module(f'.{name}', 'shop.plugins')", &["two", "spare"]),
        ("D = Path(__file__).parent / 'plugins'\nfor m in iter_modules([D]): pass", &["two", "spare"]),
        ("import_module(f'.{name}', __package__)", &["own", "two", "one"]),
        ("import_module('yaml')\nlog = f'shop.{name}'", &["own", "two", "one", "spare"]),
        (
            "def f(n):\n    import_module(n)\ndef g(n):\n    n = f'shop.{n}'\n    return n\nlistdir(d)\nX = 'plugins'",
            &["own", "two", "one", "spare"],
        ),
    ];
    for (main_source, expected) in cases {
        assert_eq!(find_unused_modules(main_source), expected, "{main_source}");
    }
}

#[test]
fn discovered_plugins_and_compatibility_modules_are_used() {
    let files = [
        (
            "shop/__init__.py",
            "__all__ = ['lazy']\ndef __getattr__(name):\n    if name in __all__:\n        return import_module('.' + name, __name__)\n",
        ),
        ("shop/checks/__init__.py", "def start(linter):\n    register(linter, __path__[0])\n"),
        ("shop/checks/one.py", ""),
        ("shop/rules/__init__.py", "def load(d):\n    for f in d.glob('*.py'):\n        import_module(f.stem)\n"),
        ("shop/rules/one.py", ""),
        ("shop/irc.plug", "[Core]\nModule = irc\n"),
        ("shop/irc.py", ""),
        ("shop/boto/deep/main.py", "from boto import waiter\n"),
        ("shop/boto/waiter.py", ""),
        ("lab/show.py", "for name in dir():\n    print(name)\n"),
        ("shop/lazy.py", ""),
        ("shop/old.py", "__getattr__ = moved(__name__)\n"),
        ("shop/moved.py", "from other.place import *\n"),
        ("shop/settings_docker.py", ""),
        ("shop/spare.py", "from os import *\nLIMIT = 1\n"),
        ("tests/test_all.py", "import shop\nfor m in walk_packages(shop.__path__): import_module(m.name)\n"),
    ];
    assert_eq!(find_unused_files(&files), ["shop/spare.py"]);
}

#[test]
fn a_module_collection_is_checked_only_if_code_lists_its_members() {
    let paths = ["da", "de", "es", "fi", "fr", "it", "spare"].map(|name| format!("shop/search/{name}.py"));
    let list: String =
        paths[..6].iter().map(|path| format!("'{}.Search'\n", path.replace(".py", "").replace('/', "."))).collect();
    for (listing_path, expected) in [("shop/main.py", &paths[6..]), ("README.md", &[])] {
        let mut files: Vec<_> = paths.iter().map(|path| (path.as_str(), "")).collect();
        files.push((listing_path, &list));
        assert_eq!(find_unused_files(&files), expected, "{listing_path}");
    }
}

#[test]
fn a_framework_marks_only_its_conventional_paths_as_used() {
    let files = [
        ("crawl/spiders/news.py", "import scrapy.spiders.feed, django\n"),
        ("scrapy/spiders/feed.py", ""),
        ("scrapy/spiders/spare.py", ""),
        ("shop/admin.py", ""),
        ("shop/commands/spare.py", ""),
        ("shop/management/commands/sync.py", ""),
        ("shop/models/spare.py", ""),
    ];
    assert_eq!(
        find_unused_files(&files),
        ["scrapy/spiders/spare.py", "shop/commands/spare.py", "shop/models/spare.py"]
    );
}
