import numpy as np
import pytest

from smc_localization.maps.pages import Pages, inherit, make_writable

PAGES, MOST = 3, 40


def believed(pages, count):
    return np.take_along_axis(pages.entries["evidence"], pages.table[:, :count], axis=1)


@pytest.mark.parametrize("seed", range(20))
def test_writing_to_one_particles_map_never_changes_anothers(seed):
    random, pages, count = np.random.default_rng(seed), Pages.empty(PAGES, MOST, 2), MOST
    copies = np.zeros((PAGES, count))
    for _ in range(100):
        if random.random() < 0.4:
            size = random.integers(1, MOST + 1)
            ancestors = random.choice(count, size, replace=size > count or random.random() < 0.5)
            ancestors = np.sort(ancestors) if random.random() < 0.5 else ancestors
            for page in range(PAGES):
                inherit(pages, page, ancestors, np.zeros(MOST, np.int64))
            copies, count = copies[:, ancestors], size
        else:
            page, particle = random.integers(PAGES), random.integers(count)
            make_writable(pages, page, count)
            copies[page, particle] = value = random.random()
            pages.entries["evidence"][page, pages.table[page, particle]] = value
        assert (believed(pages, count) == copies).all()


def test_resampling_copies_no_landmark():
    pages = Pages.empty(1, 4, 2)
    make_writable(pages, 0, 4)
    pages.entries["evidence"] = np.arange(8)
    before = pages.entries.copy()
    inherit(pages, 0, np.array([1, 1, 1, 3]), np.zeros(4, np.int64))
    assert (pages.entries == before).all()
    assert len(set(pages.table[0])) == 2
