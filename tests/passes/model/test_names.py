from foldlight_passes.model.names import Names


def take(names, base):
    name = names.fresh(base)
    names.claim(name)
    return name


def test_fresh_names_skip_those_that_are_taken():
    names = Names()
    names.claim("x_2")
    assert [take(names, "x") for _ in range(4)] == ["x", "x_1", "x_3", "x_4"]


def test_a_released_name_is_handed_out_again():
    names = Names()
    taken = [take(names, "x") for _ in range(4)]
    for name in taken[1:]:
        names.release(name)
    assert take(names, "x") == "x_1"
