"""The name under which release 0.1.0 offered the platforms' part of ``nextpoll.settings``."""

from nextpoll.settings import PlatformSettings, PlatformsSettings, XSettings

__all__ = ["PlatformSettings", "PlatformsSettings", "XSettings"]
