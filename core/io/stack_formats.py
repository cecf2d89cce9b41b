"""The registry of the stack formats that can be read. Importing it loads no reader."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StackFormat:
    module_name: str
    """The reader's module in `core.io.readers`."""
    description: str
    """A noun phrase for error messages."""
    suffixes: tuple[str, ...] = ()
    """In lower case. A format that is stored as a directory has none."""

    @property
    def module_path(self) -> str:
        return f"core.io.readers.{self.module_name}"


TIFF_FORMAT = StackFormat("tiff", "a TIFF file", (".tif", ".tiff", ".btf", ".tf8", ".lsm"))
OME_ZARR_FORMAT = StackFormat("ome_zarr", "an OME-Zarr image")
SLICES_FORMAT = StackFormat("slices", "a folder of slices")

STACK_FORMATS = (
    TIFF_FORMAT,
    StackFormat("czi", "a CZI file", (".czi",)),
    StackFormat("lif", "a LIF file", (".lif",)),
    StackFormat("nd2", "an ND2 file", (".nd2",)),
    StackFormat("oif", "an OIB or OIF file", (".oib", ".oif")),
    StackFormat("oir", "an OIR file", (".oir",)),
    StackFormat("ims", "an Imaris file", (".ims",)),
    StackFormat("metaimage", "a MetaImage file", (".mhd", ".mha")),
    StackFormat("hdf5", "an HDF5 file", (".h5", ".hdf5", ".hdf")),
    StackFormat("png", "a PNG file", (".png",)),
    OME_ZARR_FORMAT,
    SLICES_FORMAT,
)

STACK_FORMAT_BY_SUFFIX = {suffix: stack_format for stack_format in STACK_FORMATS for suffix in stack_format.suffixes}
