"""User-facing names for what a file can hold besides its first image and the previews of it."""

PAGES = "further pages"
REDUCED_PAGES = "pages that are reduced copies of the first"
REPEATING_PAGES = "pages that also show what was removed"
UNLOCATED_NAMES = "the names of people who may have been removed"
FRAMES = "further frames"
GAIN_MAP = "the HDR gain map"
DEPTH_MAPS = "depth maps or mattes"
EMBEDDED_MEDIA = "embedded originals, depth maps or audio"
VIDEO = "the motion video"
LAYERS = "the layers"
CHANNELS = "spare channels"

# Unlike a preview, none of these can be derived from the image, so an export drops them only with consent.
REQUIRING_CONSENT = frozenset(
    {PAGES, REDUCED_PAGES, FRAMES, GAIN_MAP, DEPTH_MAPS, EMBEDDED_MEDIA, VIDEO, LAYERS, CHANNELS}
)
