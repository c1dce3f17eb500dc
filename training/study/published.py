"""What Swaminathan et al. (EMNLP 2020) report, for models trained on KP20k at full size."""

from keyphrase.training.study.plan import EPOCHS_PREFIX

_SETS = ("inspec", "nus", "krapivin", "kp20k")
# F1@5/F1@M for each of _SETS
_PUBLISHED_METRICS = {
    "present": {
        "catseq": "23.6/28.6 33.6/39.9 26.9/36.0 29.1/36.7",
        "catseq-d": "21.4/26.4 32.1/39.3 26.8/35.2 28.5/36.3",
        "catseq-corr": "24.0/29.2 31.5/38.4 27.1/35.2 28.9/36.5",
        "catseq-tg": "22.9/27.8 33.3/39.8 27.5/35.6 29.2/36.6",
        "catseq-rl": "25.0/30.0 37.5/43.3 28.7/36.2 31.0/38.3",
        "gan-sr": "25.3/29.3 34.0/41.3 28.4/36.3 29.3/37.1",
        "gan-mr": "25.8/29.9 34.8/41.7 28.8/36.9 30.3/37.8",
        "gan-no-document": "- - - 29.2/36.5",
        "gan-no-attention": "- - - 29.9/37.4",
        f"{EPOCHS_PREFIX}1": "- - 27.6/36.4 -",
        f"{EPOCHS_PREFIX}2": "- - 28.1/36.7 -",
    },
    "absent": {
        "catseq": "0.4/1.1 1.3/1.9 1.7/3.2 1.5/3.1",
        "catseq-d": "0.8/1.2 1.8/2.9 1.8/3.0 1.5/3.1",
        "catseq-corr": "0.5/0.8 1.9/3.2 2.2/3.3 1.5/3.2",
        "catseq-tg": "0.5/0.7 2.5/4.6 2.3/3.7 1.7/3.3",
        "catseq-rl": "0.9/1.7 1.9/3.1 2.6/4.6 2.4/4.4",
        "gan-sr": "1.1/1.3 1.6/3.4 3.2/5.1 2.8/3.9",
        "gan-mr": "1.3/1.9 2.6/3.8 4.2/5.7 3.2/4.5",
        "gan-no-document": "- - - 1.4/3.2",
        "gan-no-attention": "- - - 2.2/3.8",
        f"{EPOCHS_PREFIX}1": "- - 2.8/3.9 -",
        f"{EPOCHS_PREFIX}2": "- - 3.6/4.7 -",
    },
    "alpha_nDCG@5": {"catseq": "0.878 0.821 0.781 0.804", "gan-mr": "0.891 0.853 0.771 0.850"},
}


def get_published_metrics(table: str, run: str, test_set: str) -> str:
    """Return the published cell of `table` for `run` on `test_set`, or "" if there is none.

    `table` is "present", "absent" or "alpha_nDCG@5". A benchmark is recognised by its name's
    prefix.
    """
    cells = zip(_SETS, _PUBLISHED_METRICS[table].get(run, "").split(), strict=False)
    cell = next((text for name, text in cells if test_set.lower().startswith(name)), "")
    return cell.strip("-").replace("/", " / ")
