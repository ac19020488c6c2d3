"""Pictures of training, of tuning and of fitted models. Needs the extra `plot`."""

from hingeline.extras import require

require("plot", "matplotlib")
