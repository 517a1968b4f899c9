def test_a_password_user_keeps_its_name_and_an_external_one_may_change_it(attached):
    def apply(**authentication):
        return attached.user("renamed", check=False, authentication=authentication)

    assert not apply(type="External", principal="Old").returncode
    assert not apply(type="External", principal="Legacy").returncode
    assert not apply(username="Legacy").returncode
    assert "authentication.username is immutable" in apply(username="other").stderr
