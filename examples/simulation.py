"""A phone is out of reach while its laptop copies twice and crashes. It gets the newest copy."""

from uniclip_actors.testing import World

with World(seed=7) as world:
    laptop, phone = world.paired("laptop", "phone")

    world.partition(laptop, phone)
    laptop.copy("gate 12")
    laptop.copy("gate 31")
    world.advance(seconds=60)
    assert phone.text is None

    laptop.restart()
    world.heal()
    world.run_until(lambda: phone.text, within_s=60)
    print(phone.text)
