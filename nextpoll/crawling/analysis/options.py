"""What the analysis of a sample can be told."""

from typing import Annotated

from pydantic import Field

from nextpoll.options import Flag, Options

SAMPLE_SIZE = 5000
MIN_SHARE = 0.15


class AnalysisOptions(Options):
    size: Annotated[int, Flag("--sample")] = Field(
        default=SAMPLE_SIZE, ge=1, le=200_000, description="Pages to analyse."
    )
    seed: int = Field(default=0, ge=0, le=2**32 - 1, description="The same seed, the same result.")
    min_share: float = Field(
        default=MIN_SHARE, gt=0, le=1, description="Rate attributes that this share of pages has."
    )


class AgreementOptions(Options):
    crawls: Annotated[list[str], Flag("--compare-with", "NAME")] = Field(
        default=[],
        description="Analysed crawls to compare with. By default the latest that share a host.",
    )
