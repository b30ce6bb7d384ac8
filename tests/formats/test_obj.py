import numpy as np

from facestream.formats.obj import TextureMapping, format_material, format_obj_lines

VERTICES, TRIANGLES = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, -9]]), np.array([[0, 1, 2]])


def test_mesh_has_y_up_and_z_forward():
    expected = "v 1.00 -2.00 -3.00\nv 4.00 -5.00 -6.00\nv 7.00 -8.00 9.00\nf 1 2 3\n"
    assert "".join(format_obj_lines(VERTICES, TRIANGLES)) == expected


def test_texture_coordinates_start_at_the_bottom_left():
    texture = TextureMapping("head.mtl", np.array([-0.5 - 0.5j, 49.5 + 14.5j, 500 + 500j]), 100, 60)
    lines = "".join(format_obj_lines(VERTICES, TRIANGLES, texture)).splitlines()
    assert lines[:2] == ["mtllib head.mtl", "usemtl face"]
    assert lines[5:] == ["vt 0.00000 1.00000", "vt 0.50000 0.75000", "vt 1.00000 0.00000", "f 1/1 2/2 3/3"]
    assert {"newmtl face", "map_Kd head.png"} < set(format_material("head.png").splitlines())
