"""The English rules: new bundles store them, and bundles with no language file used them."""

from keyphrase.model.languages.rules import Language


def _parse_word_set(text: str) -> frozenset[str]:
    """Return the set of whitespace-separated words in `text`."""
    return frozenset(text.split())


_STOP_WORDS = _parse_word_set("""
    a about above across after again against al all almost along already also although always am
    among an and another any are as at be because been before being below between both but by can
    cannot could did do does doing done during e.g. each either et etc even ever every for from
    further furthermore had has have having he hence her here herein his how however i i.e. if in
    into is it its itself may me might moreover most much must my neither no nor not of often on
    only onto or our ours per quite rather several shall she should since so some such than that
    the their them themselves then there thereby therefore these they this those though through
    throughout thus to too toward towards under until upon us using various versus very via vs was
    we were what when where whereas whether which while who whom whose why will with within without
    would yet you your it's that's don't doesn't isn't can't we're we've
""")
_FIXED_TERMS = """
    in vitro, in vivo, in situ, in silico, in utero, in ovo, in planta, in operando, a priori,
    a posteriori, per capita, free will, good will, political will, living will, general will,
    well being, human being, silicon via, aluminum can, aluminium can, beverage can, tin can
"""
_NOT_PLURAL = _parse_word_set("""
    aids alias always atlas bayes besides bias biceps canvas caries chaos christmas cmos cosmos
    dbms ddos diabetes does ethos faeces feces forceps herpes https iaas ios kubernetes lens
    measles mems mers mumps news nowadays overseas paas pancreas perhaps rabies saas sars scabies
    series sometimes species stokes texas thomas towards whereas
    aedes aiops albicans andes angeles anopheles ansys asbestos athens biogas devops douglas elegans
    faas facies fitts fnirs gibbs goes hastings hawkes headquarters higgs honduras ifrs james jones
    kmeans kras massachusetts mlops molasses monocytogenes movielens netherlands nlos philippines
    pseudomonas quadriceps rdbms reynolds saccharomyces syngas trans waals wales
    acoustics aerodynamics aesthetics analytics athletics bibliometrics biomechanics civics
    cybernetics diagnostics dynamics economics electronics ergonomics ethics forensics genetics
    geriatrics graphics haptics kinematics kinetics linguistics logistics mathematics mechanics
    obstetrics optics paediatrics pediatrics photonics physics politics robotics scientometrics
    semantics semiotics statistics thermodynamics
""")
_IRREGULAR = dict(
    pair.split(":")
    for pair in """
    analyses:analysis apices:apex appendices:appendix automata:automaton axes:axis
    children:child corpora:corpus crises:crisis criteria:criterion diagnoses:diagnosis feet:foot
    foci:focus fungi:fungus halves:half indices:index knives:knife leaves:leaf lives:life
    loci:locus matrices:matrix men:man metaanalyses:metaanalysis metastases:metastasis mice:mouse
    midwives:midwife nuclei:nucleus phenomena:phenomenon prognoses:prognosis quizzes:quiz
    selves:self shelves:shelf spectra:spectrum stimuli:stimulus teeth:tooth vertices:vertex
    wives:wife wolves:wolf women:woman calves:calf larvae:larva antennae:antenna formulae:formula
    cortices:cortex helices:helix synopses:synopsis testes:testis vortices:vortex zoonoses:zoonosis
    uis:ui ais:ai evs:ev pcs:pc tvs:tv ties:tie lies:lie pies:pie dies:die
    """.split()
)
# Singulars that the suffix rules would get wrong or miss.
_TAKE_S = _parse_word_set("""
    ache avalanche backache cache cliche headache niche psyche tranche
    brownie calorie cookie genie movie prairie rookie selfie smoothie zombie
    api bci cpu emoji gpu gui guru hci hmi icu imu kpi lmi menu mri poi roi ski taxi tpu uri wiki
    aoi cps cui dmu doi ecu hei mcu npu nui pmu ppi rsu sdi sns tui vui
""")
_TAKE_ES = _parse_word_set("""
    alias apparatus atlas bias bonus bus campus canvas census consensus corpus fetus focus gas
    iris lens nexus sinus status stimulus surplus syllabus thesaurus
    buffalo cargo domino echo hero mango mosquito potato tomato tornado torpedo veto volcano zero
""")
_SINGULAR_ENDINGS = _parse_word_set("""
    ss us is 's .js omics matics physics dynamics mechanics kinetics ethics species series
""")
_ENDINGS = {
    "s": "",
    "ies": "y",
    **{ending: ending for ending in sorted(_SINGULAR_ENDINGS)},
    **{ending: f"{ending[:-2]}is" for ending in ("theses", "ioses", "enoses", "omoses")},
    **{ending: ending[:-2] for ending in "sses xes zzes tzes ches shes viruses".split()},
}
_SINGULARS = {
    **{f"{plural}s": singular for plural, singular in _IRREGULAR.items() if plural[-1] not in "si"},
    **{f"{word}es": word for word in sorted(_TAKE_ES)},
    **{f"{word}s": word for word in sorted(_TAKE_S | {"omic", "comic"})},
    **{word: word for word in sorted(_NOT_PLURAL)},
    **_IRREGULAR,
}

ENGLISH = Language(
    code="en",
    stop_words=_STOP_WORDS,
    singulars=_SINGULARS,
    endings=_ENDINGS,
    fixed_terms=frozenset(map(str.strip, _FIXED_TERMS.split(","))),
    names=_parse_word_set("AL Al ALL AM CAN DID HE HER IS IT ITS ME NO SO US WHO"),
    closing_names=_parse_word_set("A I"),
    binds_next=_parse_word_set("bi co counter de dis ex ill mis no not post re self tri un"),
    binds_previous=_parse_word_set("free less independent insensitive negative"),
)
