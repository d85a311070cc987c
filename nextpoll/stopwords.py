"""Words that say nothing about an event, in the spelling that ``tokens.folded`` gives them."""

_ENGLISH = """
a about above after again against ago all almost already also always am among an and another any
anyone anything are aren around as at away back be because been before being below best better
between big both but by came can cannot cant come comes coming could couldn day days did didn didnt
do does doesn doing don done dont down during each else even ever every everybody everyone
everything feel few first for from get gets getting give go goes going gone gonna good got great had
haha has hasn have haven having he her here hers hey him his how if im in into is isn it its ive
just keep know last least less let lets like ll lol look looking looks lot love made make makes
making many may maybe me might more most much must my myself near need needs never next nice night
no nor not nothing now of off oh ok okay omg on once one only onto or other others our out over own
people please pls put re really right said same say says see seen she should since so some someone
something soon still such sure take tell than thank thanks that thats the their them then there
these they thing things think this those though through till time to today tomorrow tonight too two
under until up upon us ve very wanna want was wasn way we well went were what when where whether
which while who whom whose why will with within without won would wow yeah year years yes yesterday
yet you your yours
"""
_GERMAN = """
aber alle allem allen aller alles als also am an andere anderen auch auf aus bei beim bereits bin
bis bist da dabei damit dann das dass dein deine dem den denn der des dich die dies diese diesem
diesen dieser dieses dir doch dort du durch ein eine einem einen einer eines er es etwa etwas euch
fur ganz gar gegen geht gestern gibt gut hab habe haben hat hatte hatten heute hier ich ihm ihn
ihnen ihr ihre ihrem ihren ihrer im immer in ins ist ja jede jeder jetzt kann kein keine keinen
konnen konnte mal man mehr mein meine mich mir mit muss mussen nach neue neuen nicht nichts noch nun
nur ob oder ohne schon sehr sei sein seine seinem seinen seiner seit sich sie sind so soll sollen
sondern uber um und uns unser unsere unter viel viele vom von vor waren warum was wegen weil weiter
wenn wer werden wie wieder wir wird wo wurde wurden zu zum zur zwei zwischen
"""
# Spanish, Portuguese, French, Italian, Dutch and Filipino: only the commonest, so that posts are
# not grouped by their language before the stream has shown which words are everywhere.
_OTHERS = """
ai al alla alle anche ang ao aos aqui as asi au aux avec ce ces cette che ci com come como con
cuando da dal dalla dans das de degli dei del della delle des desde di do dos du een el ella elle em
en entre era essa esse est esta estan estas este esto estos et eu foi fue gli ha han hasta hay het
hoy il isso ja je ka ko la las le les lo los lahat ma mais mas me meu mga mi muito muy na nao nas ne
nel nella ng ni niet no non nos nous o on ont op os ou par para pas pela pelo per pero piu plus po
por porque pour pra que qui sa se ser si sin sobre son sono sont sou su sua sul sur sus tambien te
tem ti toda todas todo todos tous tout tras tu tutti um uma un una une uno van voor vous ya yo
"""
_MARKUP = "amp breaking com htt http https mt news photo photos pic rt update via video www"

STOPWORDS = frozenset(f"{_ENGLISH} {_GERMAN} {_OTHERS} {_MARKUP}".split())

# Chinese particles and pronouns. They split a run of ideographs as a space would.
STOP_IDEOGRAPHS = "的了是在我你他她它们們这這那吗嗎呢吧啊也很"
