"""What a column's name says about whether it identifies somebody, in a few languages."""

import re
import unicodedata
from enum import Enum, auto

from lowfold.preprocessing.column_names import Meaning, meaning_of


class Header(Enum):
    PHONE = auto()
    NAME = auto()
    NAME_PART = auto()
    """A given or a family name."""
    ADDRESS = auto()
    PERSONAL = auto()
    """An account, a licence, a login."""
    PERSON = auto()
    """A patient or a customer, whether by name or by number."""
    STAFF = auto()
    """Somebody whom many of the table's persons have in common."""
    EVENT = auto()
    """An order or a session, of which a person has several."""
    ID = auto()
    ORDINARY = auto()
    """A place, a product, a quantity, a time."""
    UNKNOWN = auto()


_WORDS = {
    Header.PHONE: "phone telephone tel mobile cellphone fax msisdn whatsapp telefon telefono"
    " telefone telefoon telefonnummer handy movil celular cellulare телефон 电话 電話"
    " 手机 手机号 电话号码 電話番号 전화번호 هاتف",
    Header.NAME_PART: "firstname lastname middlename givenname familyname maidenname surname"
    " forename fname lname vorname nachname prenom apellido apellidos sobrenome cognome voornaam"
    " achternaam imie nazwisko soyad имя фамилия отчество 姓 名",
    Header.NAME: "name fullname nom nombre nome naam namn navn фио 姓名 氏名 名前 이름"
    " 성명 الاسم नाम",
    Header.ADDRESS: "address addr adresse anschrift direccion endereco indirizzo adres адрес 地址"
    " 住所 주소",
    Header.PERSONAL: "email mail username login handle nickname account acct iban card pan ssn sin"
    " socialsecurity nino nhs mrn passport licence license plate imei dni nif cpf bsn pesel aadhaar"
    " konto kontonummer cuenta compte benutzername паспорт 身份证号",
    Header.PERSON: "customer cust client user member employee passenger guest owner buyer"
    " applicant contact holder cardholder recipient sender author mother father spouse player"
    " kunde kunden kundennummer kundennr patienten patientennummer cliente paciente paziente"
    " usuario utilisateur klant клиент пациент 患者 客户",
    Header.STAFF: "doctor dr physician surgeon nurse gp clinician provider teacher agent manager"
    " rep cashier driver operator arzt medecin medico",
    Header.EVENT: "order invoice transaction txn session visit encounter admission ticket booking"
    " claim receipt record row",
    Header.ORDINARY: "amount price cost total sum salary income wage revenue sales balance value"
    " budget fee limit weight wgt fnlwgt count size bytes length population views minutes age"
    " duration score epoch ts at northing easting frequency type status class kind level plan"
    " job title occupation diagnosis icd drug procedure department company school hospital team"
    " lastlogin firstlogin place birthplace origin nationality employer"
    " species colour color label tract fips zipcode plz cep cp stadt ort ville ciudad cidade citta"
    " produkt producto produit preis betrag precio importe prix montant город 城市",
}
_HEADERS = {word: header for header, words in _WORDS.items() for word in words.split()}
_IDS = frozenset(["id", "uid", "uuid", "guid", "identifier", "pid", "serial", "token", "hash"])
_SUFFIXES = _IDS | {"no", "nr", "num", "number", "nummer", "numero", "code", "ref", "key", "line"}
_BOUNDARY = re.compile(r"[\s\d_.,:;/#()\[\]-]+|(?<=[a-z])(?=[A-Z])")


def header_of(name: str) -> Header:
    """Go by the last word that says something: `phone_no` is a phone, and `phone_price` is not."""
    words = _words(name)
    nouns = [word for word in words if word not in _SUFFIXES]
    is_id = any(word in _IDS for word in words)
    last = _noun("".join(nouns[-2:])) or _noun("".join(nouns[-1:]))
    if last is Header.NAME and len(nouns) > 1 and not _noun("".join(nouns[-2:])):
        owner = _noun(nouns[-2]) or Header.UNKNOWN
        return last if owner in (Header.PERSON, Header.PERSONAL) else owner
    return last or (Header.ID if is_id else Header.UNKNOWN)


def says_number(name: str) -> bool:
    """Say whether a name ends as `visit_no` and `PatientID` do, and so counts nothing."""
    words = _words(name)
    is_first = len(words) == 2 and words[0] in _SUFFIXES - {"num", "no", "number"}
    return is_first or name.lower().rstrip(". ").endswith((*_SUFFIXES, "#"))


def _noun(word: str) -> Header | None:
    for stem in (word, *(word.removesuffix(end) for end in _SUFFIXES if word.endswith(end))):
        if stem in _HEADERS:
            return _HEADERS[stem]
    meaning = meaning_of(word) if word.isascii() and word not in _SUFFIXES else Meaning.UNKNOWN
    if meaning is Meaning.SUBJECT:
        return Header.PERSON
    return Header.ORDINARY if meaning in (Meaning.SETTING, Meaning.TIME) else None


def _words(name: str) -> list[str]:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    words = _BOUNDARY.split(unicodedata.normalize("NFC", unaccented))
    return [word.lower() for word in words if word]
