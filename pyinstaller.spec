# The app as one directory. `python -m delivery.build` runs this file, and archives the result.
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_submodules, copy_metadata

sys.path.insert(0, SPECPATH)
from delivery import contents
from delivery.licenses import collect_licenses

# File names on Windows and macOS are case-insensitive, so the launcher cannot be named VesselWall.
LAUNCHER_NAME = "Start VesselWall"
CONSOLE_NAME = "vesselwall"

hidden_imports = []
for package in contents.DYNAMICALLY_IMPORTED_PACKAGES:
    hidden_imports += collect_submodules(package)

analysis = Analysis(
    ["main.py"],
    datas=[
        ("resources/tuned.h5", "resources"),
        ("resources/icon.svg", "resources"),
        ("docs", "docs"),
        *copy_metadata("vesselwall"),
        *copy_metadata("nd2"),
    ],
    hiddenimports=hidden_imports,
    excludes=contents.EXCLUDED_MODULES,
    hooksconfig={"matplotlib": {"backends": ["Agg", "PDF"]}},
    runtime_hooks=["delivery/runtime_hook.py"],
)
binaries = contents.remove_excluded_files(contents.select_interpreter_libraries(analysis.binaries))
data_files = contents.remove_excluded_files(analysis.datas)
license_files = collect_licenses([*analysis.pure, *binaries], Path(workpath))
module_archive = PYZ(analysis.pure)
icon_path = str(contents.write_icon(Path(workpath)))

executable_options = {"exclude_binaries": True, "icon": None if sys.platform == "linux" else icon_path}
launcher = EXE(module_archive, analysis.scripts, name=LAUNCHER_NAME, console=False, **executable_options)
console = EXE(module_archive, analysis.scripts, name=CONSOLE_NAME, console=True, **executable_options)
collection = COLLECT(launcher, console, binaries, data_files, license_files, name="vesselwall")

if sys.platform == "darwin":
    BUNDLE(
        collection,
        name="VesselWall.app",
        icon=icon_path,
        bundle_identifier="org.vesselwall.app",
        version=version("vesselwall"),
        info_plist={
            # By default, these two follow the last executable. It is the console one, which has no icon in the Dock.
            "CFBundleExecutable": LAUNCHER_NAME,
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
        },
    )
