"""Papers in languages other than English."""

from keyphrase.model import Paper

FRENCH = Paper(
    "Réseaux de neurones pour la segmentation d’images médicales",
    "Nous entraînons un réseau de neurones à délimiter les tumeurs dans l'imagerie par résonance "
    "magnétique. L'apprentissage profond réduit le temps d'annotation des radiologues. Les "
    "réseaux de neurones obtiennent une meilleure segmentation que les méthodes classiques.",
)
SPANISH = Paper(
    "Riego por goteo y rendimiento del maíz en zonas áridas",
    "La escasez de agua limita las cosechas en las zonas áridas. Comparamos el riego por goteo con "
    "el riego por surcos durante dos campañas. El riego por goteo mantuvo estable la humedad del "
    "suelo y aumentó el rendimiento del maíz.",
)
PORTUGUESE = Paper(
    "Políticas públicas de saúde mental na atenção primária",
    "Este estudo analisa as políticas públicas de saúde mental em doze municípios. Entrevistamos "
    "enfermeiros e médicos da atenção primária. A saúde mental ainda depende de encaminhamentos, "
    "e a política pública não prevê formação.",
)
GERMAN = Paper(
    "Digitale Editionen mittelalterlicher Handschriften",
    "Wir beschreiben eine digitale Edition von vierzig Handschriften aus dem Kloster. Jede "
    "Handschrift wurde mit Texterkennung erschlossen und durch Metadaten beschrieben. Die "
    "Texterkennung verkürzt die Arbeit an der Edition erheblich.",
)
BY_LANGUAGE = {"fr": FRENCH, "es": SPANISH, "pt": PORTUGUESE, "de": GERMAN}
FINNISH = Paper(
    "Tippukastelu ja maissin sato",
    "Veden niukkuus rajoittaa satoa kuivilla alueilla. Kaksivuotisessa kenttäkokeessa vertasimme "
    "tippukastelua ja vakokastelua maissilla. Tippukastelu piti maan kosteuden tasaisena ja "
    "vähensi haihduntaa. Tippukastelu paransi myös veden käytön tehokkuutta.",
)
