"""The stop words: those that say nothing about a subject, and those that say little in posts."""

_ENGLISH = """
about after all also an and any are as at be because been before being between both but by can could
did do does each for from had has have he her here him his how if in into is it its just may me more
most must my no nor not of on only or other our out over same she should so some such than that the
their them then there these they this those through to too under up us very was we were what when
where which while who why will with would you your
"""
_GERMAN = """
aber alle allem allen aller alles als am auch auf aus bei beim bereits bis da dabei damit dann das
dass daß dem den denn der deren des dessen die dies diese diesem diesen dieser dieses doch dort du
durch ein eine einem einen einer eines er es etwa für gegen haben hat hatte hier ich ihm ihn ihr
ihre ihrem ihren ihrer im ist jede jedem jeden jeder jedes jedoch kann kein keine können man mehr
mit muss müssen nach nicht noch nun nur ob oder ohne schon sehr sein seine seinem seinen seiner
selbst sich sie sind soll sollte sondern sowie über um und uns unter vom von vor waren weil welche
wenn wer werden wie wieder wir wird wo wurde wurden zu zum zur zwischen
"""
FUNCTION_WORDS = frozenset(f"{_ENGLISH} {_GERMAN}".split())

# These may be what a page is about, but do not tell one event from another.
_ENGLISH_CHATTER = """
a above again against ago almost already always among another anyone anything aren around away back
below best better big came cannot cant come comes coming couldn day days didn didnt doesn doing don
done dont down during else even ever every everybody everyone everything feel few first get gets
getting give go goes going gone gonna good got great haha hasn haven having hers hey isn ive keep
know last least less let lets like ll lol look looking looks lot love made make makes making many
maybe might much myself near need needs never next nice night nothing now off oh ok okay omg once
one onto others own people please pls put re really right said say says see seen since someone
something soon still sure take tell thank thanks thats thing things think though till time today
tomorrow tonight two until upon ve wanna want wasn way well went whether whom whose within without
won wow yeah year years yes yesterday yet yours
"""
_GERMAN_CHATTER = """
andere anderen bin bist dein deine dich dir etwas euch ganz gar geht gestern gibt gut hab habe
hatten heute ihnen immer ins ja jetzt keinen konnte mal mein meine mich mir neue neuen nichts sei
seit sollen unser unsere viel viele warum wegen weiter zwei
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

# All of them, without accents, as `stories.tokens.folded` spells words.
_ALL = " ".join([*FUNCTION_WORDS, _ENGLISH_CHATTER, _GERMAN_CHATTER, _OTHERS, _MARKUP])
STOPWORDS = frozenset(_ALL.replace("ß", "ss").translate(str.maketrans("äöü", "aou")).split())

# Chinese particles and pronouns. They split a run of ideographs as a space would.
STOP_IDEOGRAPHS = "的了是在我你他她它们們这這那吗嗎呢吧啊也很"
