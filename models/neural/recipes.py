"""Each neural method's encoder and defaults, chosen on PotTS's and SB10k's development posts."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Final, NamedTuple

from stimmung.schemas.errors import StimmungError

if TYPE_CHECKING:
    from stimmung.models.neural.network import Encoder

MIN_DIMENSIONS, MAX_DIMENSIONS = 4, 300
MAX_UNITS: Final = 1_000


class Recipe(NamedTuple):
    """`spread` is the standard deviation that pretrained vectors are scaled to.

    `pace` is the share of the learning rate at which word vectors move. At the full rate, they
    have the training posts by heart before the encoder has learned anything.
    """

    encoder: str
    dimensions: int
    units: int = 0
    learning_rate: float = 4e-3
    spread: float = 0.3
    pace: float = 0.3
    # Lower where a word's or a fold's numbers grow with the square or the cube.
    max_dimensions: int = MAX_DIMENSIONS

    def check(self, dimensions: int, units: int) -> None:
        if not MIN_DIMENSIONS <= dimensions <= self.max_dimensions:
            limits = f"{MIN_DIMENSIONS} to {self.max_dimensions}"
            raise StimmungError(f"this method takes {limits} dimensions, not {dimensions}")
        if self.units and not 1 <= units <= MAX_UNITS:
            raise StimmungError(f"this method takes 1 to {MAX_UNITS:,} units, not {units}")

    def encoder_type(self) -> "type[Encoder]":
        kind: type[Encoder] = resolve_name(f"stimmung.models.neural.{self.encoder}")
        return kind


RECIPES: Final = {
    "yessenalina": Recipe("matrices:MatrixSpace", 10, pace=0.5, max_dimensions=100),
    "rae": Recipe("trees:RecursiveAutoencoder", 100, learning_rate=1e-3, spread=0.04),
    "mv-rnn": Recipe("trees:MatrixVectorNetwork", 16, pace=1, max_dimensions=100),
    "rntn": Recipe("trees:TensorNetwork", 25, 0, 1e-3, spread=0.1, pace=1, max_dimensions=100),
    "severyn": Recipe("convolution:Convolution", 100, 300, learning_rate=1.5e-3),
    "baziotis": Recipe("recurrent:Baziotis", 100, 150, learning_rate=3e-3),
    "lba1": Recipe("recurrent:Lba1", 100, 100),
    "lba2": Recipe("recurrent:Lba2", 100, 100),
}
