"""The families of model, by the name that ``model.json`` gives."""

from pkgutil import resolve_name

from lockon.core.errors import LockonError
from lockon.runtime.model import Model
from lockon.tracking.step import Family, Options

_FAMILIES = {
    "guided": "lockon.tracking.guided:GuidedFamily",
    "pixcorr": "lockon.tracking.pixcorr:PixcorrFamily",
    "siamfc": "lockon.tracking.pyramid:SiamFCFamily",
    "sam": "lockon.tracking.sam.family:SamFamily",
}


def family_of(model: Model, options: Options) -> Family:
    if model.family not in _FAMILIES:
        raise LockonError(
            f"{model.name} is of the family {model.family}, and this lockon has "
            f"{', '.join(_FAMILIES)}"
        )
    return resolve_name(_FAMILIES[model.family])(model, options)
