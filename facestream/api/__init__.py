"""The functions of the Python API that span several layers: tracking a file or a camera, and writing results."""
