"""One module per feature. The app picks up whichever of these three names a module defines:

``router``
    An ``APIRouter`` for the workspace's owner, behind every check of ``pipelines.web.access``.
``public_router``
    An ``APIRouter`` that anyone may call, from any origin and without the token.
``section``
    A ``MenuEntry``: the feature's entry in the navigation and on the home page.
"""
