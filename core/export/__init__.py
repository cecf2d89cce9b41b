"""Files and text for other programs and for people: tables, meshes, images and reports.

To add an export, write a `plan.Planner` in a module of its own, and add its record to `registry.EXPORT_FORMATS`.
"""
