from devtools.bench.figures import Figure, table


def row(figure):
    return table([figure]).splitlines()[-1]


def test_the_ratio_is_of_medians_and_a_miss_is_marked():
    figure = Figure("Edit", "s", target=3, ours=[4, 7, 100], floor=[1, 2, 2.5])

    assert row(figure) == "| Edit | 7 s (4 to 100) | 2 s (1 to 2.5) | 3.50 | 3 times, **missed** | 3 |"


def test_an_absolute_target_is_held_to_the_median_and_not_to_the_ratio():
    assert not Figure("Memory", "MiB", 130, absolute=True, ours=[140], floor=[90]).is_met
    assert row(Figure("Writes", "writes", 0, ours=[0])) == "| Writes | 0 writes |  |  | 0 writes | 1 |"
