# The PyInstaller specification that `./run bundle` builds.
import sys
from pathlib import Path

root_directory = Path(SPECPATH).parent
analysis = Analysis(
    [str(root_directory / "main.py")],
    pathex=[str(root_directory)],
    datas=[
        *((str(root_directory / "resources" / pattern), "resources") for pattern in ("*.svg", "*.qss")),
        *((str(root_directory / name), name) for name in ("resources/examples", "resources/report", "docs")),
    ],
    hiddenimports=[
        ".".join(module_path.relative_to(root_directory).with_suffix("").parts)
        for package in ("gui/tabs", "engine/pipeline")
        for module_path in (root_directory / package).rglob("[a-z]*.py")
    ],
    hooksconfig={"matplotlib": {"backends": ["Agg", "pdf", "svg"]}},
    excludes=["tkinter", "pytest", "mypy", "sklearn", "statsmodels", "openpyxl", "mpmath", "PySide6.QtNetwork"],
)
module_archive = PYZ(analysis.pure)
# On Windows and macOS, having a console is a property of the executable, so the window needs a second one.
has_console_by_name = {"polysweep": True} | ({} if sys.platform == "linux" else {"polysweep-window": False})
executables = [
    EXE(module_archive, analysis.scripts, exclude_binaries=True, name=name, console=has_console)
    for name, has_console in has_console_by_name.items()
]
collection = COLLECT(*executables, analysis.binaries, analysis.datas, name="polysweep")
if sys.platform == "darwin":
    document_type = {
        "CFBundleTypeName": "Data and projects",
        "CFBundleTypeRole": "Viewer",
        "CFBundleTypeExtensions": ["polysweep", "csv", "tsv", "txt", "dat", "xlsx", "xlsm", "xls", "xlsb", "ods"],
    }
    BUNDLE(
        collection,
        name="Polysweep.app",
        info_plist={
            "CFBundleExecutable": "polysweep-window",
            "LSBackgroundOnly": False,
            "CFBundleDocumentTypes": [document_type],
        },
    )
