"""A bundle gives the same results whichever way an installer has laid out its files."""

import shutil
import tarfile

import pytest
from papers import FIXTURES, generate_synthetic_papers

from keyphrase.model import Options, load
from keyphrase.model.bundle.manifest import SHIPPED

PAPERS = generate_synthetic_papers(3, seed=9)


def create_hard_links(source, destination):
    """Lay out the files as uv does."""
    destination.mkdir()
    for path in source.iterdir():
        (destination / path.name).hardlink_to(path)


def create_directory_symlink(source, destination):
    destination.symlink_to(source)


def create_blob_symlinks(source, destination):
    """Lay out the files as a Hugging Face cache does: relative symlinks to renamed blobs."""
    blob_directory = destination.with_name("blobs")
    blob_directory.mkdir()
    destination.mkdir()
    for index, path in enumerate(source.iterdir()):
        shutil.copy(path, blob_directory / str(index))
        (destination / path.name).symlink_to(f"../blobs/{index}")


def create_store_symlinks(source, destination):
    """Lay out the files as Nix can: absolute symlinks to hard links in separate directories."""
    destination.mkdir()
    for index, path in enumerate(source.iterdir()):
        store_path = destination.with_name(f"store-{index}") / path.name
        store_path.parent.mkdir()
        store_path.hardlink_to(path)
        (destination / path.name).symlink_to(store_path)


def create_read_only_copy(source, destination):
    shutil.copytree(source, destination)
    for path in (*destination.iterdir(), destination):
        path.chmod(0o555 if path.is_dir() else 0o444)


def generate_results(bundle):
    with load(bundle, "cpu", threads=1) as model:
        return list(model.generate_many(PAPERS, Options(scores=True)))


@pytest.fixture(scope="module", params=["shipped", "aided-1", "published-1"])
def bundle_and_results(request, tmp_path_factory):
    """Return a regular copy of the shipped or a released bundle, and its results."""
    directory = tmp_path_factory.mktemp(request.param)
    if request.param == "shipped":
        shutil.copytree(SHIPPED, directory / "bundle")
    else:
        with tarfile.open(FIXTURES / "released" / f"{request.param}.tar.xz") as archive:
            archive.extractall(directory)
    return directory / "bundle", generate_results(directory / "bundle")


@pytest.mark.parametrize(
    "create_layout",
    [
        create_hard_links,
        create_directory_symlink,
        create_blob_symlinks,
        create_store_symlinks,
        create_read_only_copy,
    ],
)
def test_results_do_not_depend_on_the_file_layout(bundle_and_results, create_layout, tmp_path):
    source, expected = bundle_and_results
    bundle = tmp_path / "bundle"
    create_layout(source, bundle)
    file_names = sorted(path.name for path in bundle.iterdir())
    assert any(result.present for result in expected)
    assert generate_results(bundle) == expected
    assert sorted(path.name for path in bundle.iterdir()) == file_names
