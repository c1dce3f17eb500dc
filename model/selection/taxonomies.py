"""Taxonomies of mutually exclusive entities: locations, species, sexes, ages and organs.

Each line is a group, a colon, and its comma-separated members. A group may itself be a member on an
earlier line. Spaces separate an entity's synonyms, and `_` joins the words of a name. Names are
stems. Ambiguous names, such as "tree" or "hand", are omitted.
"""

LOCATIONS = """
africa african: north_africa maghreb, sub_saharan subsaharan
north_africa: algeria algerian, egypt egyptian cairo, libya libyan, morocco moroccan, tunisia
sub_saharan: east_africa, west_africa, southern_africa, angola, cameroon, chad, congo, gabon, sudan
east_africa: ethiopia ethiopian, kenya kenyan nairobi, madagascar, rwanda, somalia, south_sudan
east_africa: tanzania tanzanian, uganda ugandan
west_africa: benin, burkina_faso, gambia, ghana ghanaian, liberia, mali, niger, nigeria nigerian
west_africa: senegal, sierra_leone, togo
southern_africa: botswana, malawi, mozambique, namibia, south_africa south_african, zambia, zimbabwe
asia asian: east_asia, south_asia, southeast_asia, central_asia, middle_east arab
east_asia: china chinese beijing shanghai yangtze wuhan, hong_kong, japan japanese tokyo, mongolia
east_asia: korea korean seoul south_korea, north_korea, taiwan taiwanese, tibet tibetan
south_asia: bangladesh, bhutan, india indian delhi mumbai, nepal nepalese, pakistan pakistani
south_asia: sri_lanka, afghanistan afghan
southeast_asia: cambodia, indonesia indonesian jakarta, malaysia malaysian, myanmar burma, singapore
southeast_asia: philippines filipino philippine, thailand thai bangkok, vietnam vietnamese
central_asia: kazakhstan, kyrgyzstan, tajikistan, uzbekistan
middle_east: iran iranian persian tehran, iraq iraqi, israel israeli, jordan jordanian, kuwait, oman
middle_east: lebanon, palestine palestinian, qatar, saudi, syria syrian, turkiye turkey turkish, uae
europe european eu: scandinavia nordic, uk britain british united_kingdom, austria austrian, belgium
europe: bulgaria, croatia croatian, cyprus, czech, estonia, france french paris, hungary hungarian
europe: germany german berlin, greece greek, ireland irish, italy italian rome, latvia, lithuania
europe: netherlands dutch, poland polish, portugal portuguese, romania romanian, serbia serbian
europe: russia russian soviet moscow, slovakia, slovenia, spain spanish madrid, switzerland swiss
europe: ukraine ukrainian
scandinavia: denmark danish, finland finnish, iceland, norway norwegian, sweden swedish
uk: england london, scotland scottish, wales welsh
north_america: canada canadian quebec ontario, usa u.s. united_state
usa: alaska, california, florida, hawaii, new_york, texas
latin_america south_america: argentina, bolivia, brazil brazilian, chile chilean, colombia colombian
latin_america: costa_rica, cuba, ecuador, guatemala, haiti, mexico mexican, panama, peru, venezuela
oceania: australia australian sydney melbourne queensland, new_zealand, new_guinea, fiji
antarctica antarctic: ross_sea
arctic: greenland svalbard
"""
SPECIES = """
vertebrate: mammal mammalian, bird avian, fish fishery teleost, reptile herpetology, amphibian
mammal: primate, rodent, carnivore, cetacean cetacea, ruminant ungulate, bat chiroptera, elephant
mammal: pig swine porcine piglet boar, horse equine, rabbit, pinniped
primate: chimpanzee, gorilla, macaque monkey, baboon, lemur
rodent: rat, mouse murine, squirrel, hamster, vole
carnivore: dog canine, cat feline, wolf, lion, tiger, leopard, jaguar, fox, otter
cetacean: whale, dolphin, porpoise
ruminant: cattle cow bovine calf dairy, sheep ovine lamb ewe, goat caprine, deer, buffalo
bird: chicken poultry broiler hen, duck waterfowl, seabird, penguin, songbird passerine, owl, pigeon
fish: zebrafish, salmon salmonid trout, tilapia, carp, shark elasmobranch, tuna, cod, eel, catfish
reptile: turtle tortoise, lizard gecko, snake, crocodile alligator
amphibian: frog toad anura, salamander newt
invertebrate: insect insecta, crustacean crustacea, mollusc mollusk, spider, tick, coral, nematode
insect: drosophila, mosquito aedes anopheles, bee honeybee bumblebee, butterfly moth lepidoptera
insect: beetle coleoptera, aphid, wasp, termite
crustacean: shrimp prawn, crab, lobster, daphnia
mollusc: bivalve oyster mussel clam, snail gastropod, squid octopus cephalopod
angiosperm: cereal, legume, arabidopsis, cotton, tomato, potato, tobacco, grape grapevine, citrus
angiosperm: banana, sugarcane, cassava, oak, eucalyptus, poplar
cereal: wheat, rice oryza, maize corn, barley, sorghum
legume: soybean, chickpea, alfalfa, peanut
conifer: pine, spruce
bryophyte: moss sphagnum
"""
SEXES = """
male man boy father paternal masculinity: prostate, testis testicular, sperm
female woman girl mother maternal: pregnancy pregnant prenatal antenatal gestational postpartum
female: menopause menopausal postmenopausal
"""
AGES = """
childhood child pediatric paediatric: infant newborn neonatal neonate preterm, preschool toddler
adolescence adolescent teenager teen youth: puberty
elderly older_adult older_people geriatric: centenarian
"""
ORGANS = """
cardiovascular: heart cardiac myocardial coronary atrial cardiology, aorta aortic
respiratory: lung pulmonary, trachea tracheal
gastrointestinal: stomach gastric, liver hepatic hepatocellular hepatitis, pancreas pancreatic
gastrointestinal: intestine intestinal gut bowel, esophagus esophageal oesophageal, gallbladder
intestine: colon colorectal, rectum rectal
urinary urology: kidney renal, bladder, prostate
gynecology gynaecology: ovary ovarian, uterus uterine endometrial, cervix cervical_cancer
endocrine: thyroid, adrenal, pituitary
musculoskeletal orthopedic orthopaedic: spine spinal vertebral, knee, hip, shoulder, ankle, elbow
musculoskeletal: wrist
spine: lumbar, cervical_spine cervical, thoracic_spine
brain cerebral: hippocampus hippocampal, cerebellum cerebellar, amygdala
ocular ophthalmology: retina retinal, cornea corneal
breast mammary: mammography mammogram
skin cutaneous: melanoma
dental tooth: periodontal
"""
