"""What the tests ask for. Pydantic judges each answer."""

from typing import Literal

from pydantic import BaseModel, Field

KEY = "test-key"
MODEL = "any"
ABOUT_MARIA = "Maria is 34 years old. Give her name and age as JSON."
TOO_LONG = "word " * 2000


class Person(BaseModel):
    name: str = Field(pattern=r"^[A-Z][a-z]{2,9}$")
    age: int = Field(ge=18, le=99)


MARIA = Person(name="Maria", age=34)


class Weather(BaseModel):
    """Looks up the weather."""

    city: Literal["Oslo", "Paris"]


class Story(BaseModel):
    story: str
    moral: str
