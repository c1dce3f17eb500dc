export const examples = {
  "Computer vision": {
    title: "Graph cuts for interactive image segmentation",
    abstract:
      "We present an energy minimisation method for interactive image segmentation. The user marks " +
      "a few pixels as object or background, and graph cuts find the globally optimal boundary " +
      "under a Markov random field. Experiments on medical images show that graph cuts are faster " +
      "than level sets, and need fewer corrections.",
  },
  Agriculture: {
    title: "Drip irrigation raises water use efficiency of maize under drought stress",
    abstract:
      "Water scarcity limits crop yield in arid regions. In a two-year field trial we compared " +
      "drip irrigation with furrow irrigation on maize. Drip irrigation kept soil moisture steady, " +
      "cut evapotranspiration and raised water use efficiency by a fifth without loss of grain yield.",
  },
  Medicine: {
    title: "Text message reminders and medication adherence in type 2 diabetes",
    abstract:
      "Many patients with type 2 diabetes miss doses of metformin. In a randomised controlled " +
      "trial in primary care, half of 400 adults received daily text messages on their mobile " +
      "phones. After six months their medication adherence was higher and their glycaemic control " +
      "better than with usual care.",
  },
  Français: {
    title: "Changement climatique et gestion des ressources en eau dans un bassin versant alpin",
    abstract:
      "Le changement climatique réduit le manteau neigeux et avance la fonte des neiges. Nous " +
      "appliquons un modèle hydrologique à un bassin versant des Alpes pour estimer les débits " +
      "futurs. Les étiages d'été s'aggravent, ce qui oblige à revoir la gestion des ressources en " +
      "eau et le partage entre irrigation et hydroélectricité.",
  },
  Español: {
    title: "Detección de intrusiones en redes de sensores mediante aprendizaje automático",
    abstract:
      "Las redes de sensores son vulnerables a los ataques de denegación de servicio. En este " +
      "trabajo se presenta un sistema de detección de intrusiones basado en aprendizaje automático, " +
      "que compara redes neuronales y árboles de decisión. Los árboles de decisión alcanzan la " +
      "misma precisión con un consumo de energía mucho menor.",
  },
  Português: {
    title: "Atividade física e qualidade de vida de idosos na atenção primária à saúde",
    abstract:
      "O envelhecimento da população aumenta a carga de doenças crônicas. Neste estudo transversal, " +
      "avaliamos a atividade física e a qualidade de vida de 300 idosos atendidos na atenção " +
      "primária à saúde. Os idosos mais ativos relataram melhor qualidade de vida e menos sintomas " +
      "de depressão, o que reforça o papel da promoção da saúde.",
  },
  Deutsch: {
    title: "Automatische Texterkennung für die digitale Edition historischer Briefe",
    abstract:
      "Handschriften sind für die Forschung oft schwer zugänglich. Wir zeigen, wie automatische " +
      "Texterkennung und maschinelles Lernen die Transkription historischer Briefe beschleunigen. " +
      "Die Texte werden mit Metadaten versehen und als digitale Edition veröffentlicht, deren " +
      "Annotation die Suche nach Personen und Orten erlaubt.",
  },
};
