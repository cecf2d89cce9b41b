"""A directory of meshes: a file per body and format, optionally the centerline, and a text that describes them."""
