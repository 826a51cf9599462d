from openworld.fields import *  # noqa: F403
