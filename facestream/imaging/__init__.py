"""Photo decoding, luma images and sampling."""
